"""The certificate checker: all that a sceptic has to trust. It imports gmpy2 and the standard library, and no more.

docs/certificates.md specifies the format, and says why each test suffices.
"""

from exactann.checker.claims import Claim, verify, verify_containment
from exactann.checker.reading import InvalidCertificate

__all__ = ["Claim", "InvalidCertificate", "verify", "verify_containment"]
