from . import predicates as predicates
from .arithmetic.points import Points as Points
from .files.read import read_points as read_points
from .search.kdtree import KDTree as KDTree
from .search.knn import knn as knn
from .search.knn import within as within
