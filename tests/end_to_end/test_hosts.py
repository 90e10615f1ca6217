from tests.end_to_end.hosts import work_off_a_queue


def test_workers_on_separate_hosts_share_one_queue(tmp_path):
    jobs_by_worker, _ = work_off_a_queue(tmp_path, hosts=2, plans=6)
    assert (len(jobs_by_worker), jobs_by_worker.total()) == (2, 6)
