"""The constants of the cost model and the cache sizes. They decide speed and memory, not labels.

Work is counted in float32 multiply-adds, of which a core does about 10^11 a second.
"""

DEFAULT_MEMORY = 512 * 2**20  # the budget for bounds and cached rows under memory="auto"
SUM_COPIES_BYTES = 48 * 2**20  # past this there is one copy, and each thread sums some clusters

# Threads
THREAD_WORK = 4e6  # less does not repay waking a thread
TASK_WORK = 5e7  # less does not repay one more call from Python
LONGEST_TASK_WORK = 4e9  # Ctrl-C waits for the task that the calling thread runs
TASKS_PER_THREAD = 8  # enough to even out tasks of unequal length
SIDE_BY_SIDE_WORK = 2e8  # per thread, in a full pass; bounds leave less too small to share out

# Caches. The sizes are the parts of them that scratch may fill on any recent processor.
CACHE_LINE_BYTES = 64
L1_BYTES = 24 * 2**10
L2_BYTES = 256 * 2**10
L2_OPERAND_BYTES = L2_BYTES // 2  # the operand that stays cached while the other streams past
PREFETCH_BYTES = 2048  # of a row; the processor's prefetcher continues from there
PREFETCH_ROWS = 8  # how far ahead rows in no order are requested, to hide the memory's latency
BLOCK_PAIRS = 2**18  # distances in a block: they hide the Python around a kernel, and stay cached
CACHED_PAIRS = 2**17  # the same for a block that a second kernel reads at once

# Work per value of a row
LOAD_WORK = 8  # to read it and transpose it into a tile
EXACT_WORK = 12  # to add its squared difference in float64
ENCODE_WORK = 20  # to round it to the screen's integers
SUM_WORK = 30  # to move it from one cluster's exact sum to another's

# Integer scores repay encoding and rechecking only from these sizes on.
SCREEN_MIN_COLUMNS = SCREEN_MIN_CENTERS = 48
SCREEN_MIN_WORK = 1e8

# Bounds, and the choice among them by algorithm="auto"
BOUNDS_MIN_WORK = 3e6  # in a smaller full pass, bounds cost more than they save
YINYANG_MIN_COLUMNS = 48  # from here on, one bound for all centres prunes too little
YINYANG_MIN_BOUNDS = 4  # per row; fewer prune little more than Hamerly's one, which costs less
YINYANG_ROW_WORK = 1000  # what bounds per group cost a row, however well they prune
YINYANG_GROUP_WORK = 700  # to list a row for a group and renew its bound
HAMERLY_SORT_WORK = 700  # to sort a row by label and score it in a tile of that label
POOR_PASSES = 4  # before bounds are dropped; the first pass with new ones is always a full one

# `predict` by plain differences: for so many float32 centres, and so many more values of centres
DIRECT_CENTERS, DIRECT_VALUES = 16, 1000
DIRECT_COPY_FACTOR = 2.5  # times as many, if the rows are in column order or have several parts
DIRECT_PLACE_WORK = 4  # to compare a centre with one of a row's nearest so far
DIRECT_RANKING_WORK = 3000  # per row, up to which `nearest` works this way too
DIRECT_MIN_ROWS = 8  # fewer leave most lanes empty

# `predict` by way of landmarks
CENTERS_PER_LANDMARK = 10  # so that finding a row's landmark costs a tenth of a full scan
LANDMARK_MIN_WORK = 5000  # per row: what reading it a second time, out of order, costs,
LANDMARK_MIN_CENTERS = 200  # and the same in centres
LANDMARK_MAX_SHARE = 0.4  # with more of the centres near a typical row, a full scan is faster
LANDMARK_TABLE_BYTES = 128 * 2**20  # more landmarks would cost more to set up than they save

# Fuzzy and mixture passes. These two set the order of float sums, and so their last bits.
SOFT_BLOCK_WORK = 1e7  # making and merging a block's sums should cost little beside filling them
SOFT_BATCH_VALUES = L2_BYTES // 8  # the float64 scratch of a batch stays cached

# The index of the centres, and training in a few passes
INDEX_MIN_INTEGER_COLUMNS = 16  # with fewer, integers save little and their rounding shows
GROUPING_WORK = 400  # per row: to reach it by its cluster, which misses the cache
ONLINE_MIN_WORK = 1e7  # of one full pass; a smaller fit converges within milliseconds
ONLINE_MIN_ROWS, ONLINE_MIN_VALUES = 4000, 1e6  # from both on, the rows do not stay cached
ONLINE_EXACT_WORK = 4e9  # for the exact iterations after training: some hundredths of a second
ONLINE_MIN_EXACT_ITERATIONS = 10  # fewer would not converge, and gain less than an epoch does

# Exact labels by way of a projection
PROJECTION_MIN_CENTERS = 2048  # with fewer, guessing and sorting cost more than is saved
PROJECTION_MIN_ROWS = 2**14  # the same for finding the axes
PROJECTION_MAX_AXES = 96
PROJECTION_VARIANCES = 0.85, 0.7  # shares on the axes: that leaves few centres; that still pays
LABELLING_TASK_WORK = 5e8  # short enough that a tie casts doubt on few rows

# Sweeps on one thread, by the work of one. Past these, all threads train or iterate sooner.
SWEEP_MAX_WORK = 3e7
SPARSE_SWEEP_MAX_WORK = 2e9
