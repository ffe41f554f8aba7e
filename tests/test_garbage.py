import gc
from functools import partial

from gatekeeper.garbage import rare_collections


def test_the_collector_is_restored_though_two_threads_finish_in_the_order_that_they_began(request):
    request.addfinalizer(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(700)  # A test of `run` may have raised it.
    first, second = rare_collections(), rare_collections()
    first.__enter__()
    second.__enter__()
    assert gc.get_threshold()[0] > 700
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold()[0] == 700
