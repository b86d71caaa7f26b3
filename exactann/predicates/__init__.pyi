from .calls import bisector_side as bisector_side
from .calls import in_cone as in_cone
from .calls import in_sphere as in_sphere
from .calls import lifted_side as lifted_side
from .calls import orientation as orientation
