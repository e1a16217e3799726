"""Events and relations, as pure functions of finished tracks, scene signals and geometry."""
