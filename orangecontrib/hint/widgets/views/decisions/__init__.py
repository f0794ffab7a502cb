"""The Costs and Reasons tabs of Hierarchy Viewer."""
