from .curves import convergence as convergence
from .curves import criteria as criteria
from .curves import elbow as elbow
from .points import clusters as clusters
from .silhouettes import silhouette as silhouette
