"""The steps of a run, each from one typed value to the next. `running.run` takes them in order."""
