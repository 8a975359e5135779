"""Where, and in what precision, networks run."""

import torch


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this device computes natively, if any: emulation is slower than none."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"  # follows ATEN_CPU_CAPABILITY
    return torch.bfloat16 if allowed and torch.cpu._is_avx512_bf16_supported() else None


def mixed_precision(device: torch.device) -> torch.autocast:
    half = half_type(device)
    return torch.autocast(device.type, dtype=half, enabled=half is not None)


def describe_device() -> str:
    device = default_device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
    return f"{name} in {str(half_type(device) or torch.float32).removeprefix('torch.')}"
