"""Times one model in amx-mfu and in other frameworks. See docs/infer.md."""
