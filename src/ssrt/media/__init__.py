"""Picture files and their metadata. Nothing here knows of torch."""
