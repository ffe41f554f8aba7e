import gc

from gatekeeper.garbage import rare_collections


def test_the_collector_is_restored_though_two_threads_finish_in_the_order_that_they_began():
    before, first, second = gc.get_threshold(), rare_collections(), rare_collections()
    first.__enter__()
    second.__enter__()
    assert gc.get_threshold() > before
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == before
