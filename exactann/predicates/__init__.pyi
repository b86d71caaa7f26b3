from .api import bisector_side as bisector_side
from .api import in_cone as in_cone
from .api import in_sphere as in_sphere
from .api import lifted_side as lifted_side
from .api import orientation as orientation
