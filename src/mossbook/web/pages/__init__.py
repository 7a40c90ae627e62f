"""The pages: each module turns a visit into the values that its templates show."""
