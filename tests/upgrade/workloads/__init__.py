"""What users do with each service, through the API server and HTTP only.

The objects are written out here as the release takes them, and must not follow later changes.
"""
