from tests.loop.shortcuts import unedited_code, untuned_fused_code  # noqa: F401
