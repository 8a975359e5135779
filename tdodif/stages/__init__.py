"""One module per rule, with one function of the same name: read files, call the library, write.

A stage takes its job and its threads.
"""
