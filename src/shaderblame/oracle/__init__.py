"""May this difference be held against this compiler?"""
