"""Results to figures. Each function draws on `ax`, or on a new pyplot figure, and returns it."""

from steinhaus.plot.curves import convergence as convergence
from steinhaus.plot.curves import criteria as criteria
from steinhaus.plot.curves import elbow as elbow
from steinhaus.plot.points import clusters as clusters
from steinhaus.plot.silhouettes import silhouette as silhouette
