"""Marker descriptions that store in a .dxi file what DEXi cannot represent, so that an export round-trips."""

#: The description of a scale's last value, if that value represents missing values.
MISSING_VALUE_MARKER = "Stands for a missing value."

#: The description of an attribute that only discretizes a numeric feature.
INTERVALS_MARKER = "The intervals of a numeric input."

#: The description of a continuous attribute that holds dates.
DATE_MARKER = "A date, in seconds since 1970."
