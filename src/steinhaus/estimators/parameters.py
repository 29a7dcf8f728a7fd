"""The checks of parameters are those of `engine.parameters`."""

from steinhaus.engine.parameters import Seed as Seed
from steinhaus.engine.parameters import check_choice as check_choice
from steinhaus.engine.parameters import check_integer as check_integer
from steinhaus.engine.parameters import check_memory as check_memory
from steinhaus.engine.parameters import check_number as check_number
from steinhaus.engine.parameters import check_rng as check_rng
from steinhaus.engine.parameters import check_threads as check_threads
