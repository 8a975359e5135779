"""Looking at footage, choosing its frames, and finding test frames in it."""
