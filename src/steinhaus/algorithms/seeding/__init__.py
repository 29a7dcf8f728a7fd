"""Where a run starts. `starts` has the names that `init` takes."""
