"""What any kind of subject needs. It imports no domain, and knows one only as a `Domain`."""
