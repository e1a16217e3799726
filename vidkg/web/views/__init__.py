"""What people look at: playback, tracks in step with it, a view's traffic, and a thing's facts."""
