"""The certificate checker: all that a sceptic has to trust. It imports gmpy2 and the standard library, and no more.

docs/certificates.md specifies the format, and says why each rule suffices. `format1` and `format2` read a file into
`records`; `rules` tests each record, with `fans` and `boxes`; `claims` sees that every site has been tested, and
`shards` shares out that work. Begin with `claims.verify`.
`proved` runs the checkers of certificates and of answers that are proved in Coq, which `extracted` holds as Python.
"""

from exactann.checker.claims import Claim, verify, verify_containment
from exactann.checker.records import ClaimMismatch, InvalidCertificate

__all__ = ["Claim", "ClaimMismatch", "InvalidCertificate", "verify", "verify_containment"]
