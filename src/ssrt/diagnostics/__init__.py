"""Commands that describe things and upscale no user's file: `info`, `inspect` and `demo`."""
