"""The routes of the clinical profile that other standards define: CDS Hooks, and FHIR R4.

No address in a request is ever called. Their errors are OperationOutcomes.
"""
