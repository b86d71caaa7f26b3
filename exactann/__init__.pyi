from . import predicates as predicates
from .arithmetic.points import Points as Points
from .search.kdtree import KDTree as KDTree
from .search.knn import knn as knn
