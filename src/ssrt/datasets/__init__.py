"""Finding and reading pairs, downscaling and the simulated cameras, for training and evaluation alike."""
