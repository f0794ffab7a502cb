"""Conversion of a method's numbered concepts into a hierarchy with names and ordered values."""
