"""From paths to written files: discover, plan, resolve and run. docs/architecture.md follows one photo."""
