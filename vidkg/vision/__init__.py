"""What pixels tell without a model: shots, motion, registration and masks."""
