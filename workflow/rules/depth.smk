# Depth, and fog rendered from it. These run only if a setting needs them.


# Monocular self-supervision.
use rule stage as depth_model with:
    input:
        **reads(DepthModelJob, frames=FRAMES),
    output:
        writes(DepthModelJob),
    log:
        "{run}logs/depth_model/{key}.log",
    benchmark:
        "{run}logs/depth_model/{key}.tsv"
    threads: training_threads
    resources:
        **asks(DepthModelJob, 16000, minutes=480),
    params:
        job=request(DepthModelJob),


# Metres, from files, stereo pairs or a network.
use rule stage as depth with:
    input:
        **reads(DepthJob, frames=FRAMES, network=DepthModelJob),
    output:
        writes(DepthJob),
    log:
        "{run}logs/depth/{shard}.log",
    benchmark:
        "{run}logs/depth/{shard}.tsv"
    resources:
        **asks(DepthJob, 8000, minutes=60),
    params:
        job=request(DepthJob),


# The source in fog.
use rule stage as fog with:
    input:
        **reads(FogJob, frames=FRAMES, depth=DepthJob),
    output:
        writes(FogJob),
    log:
        "{run}logs/fog/{shard}.log",
    benchmark:
        "{run}logs/fog/{shard}.tsv"
    resources:
        **asks(FogJob, 6000, minutes=60),
    params:
        job=request(FogJob),
