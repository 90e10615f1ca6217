from tests.workflow.conftest import bench, database_url, pacs, postgresql  # noqa: F401
