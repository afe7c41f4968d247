"""`--detail`: fine detail from a single-view upscaler, made the same in both eyes."""
