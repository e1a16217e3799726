"""Getting results out, in other tools' formats."""
