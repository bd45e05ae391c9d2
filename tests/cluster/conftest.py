from tests.cluster.fixtures import database, on_postgres, postgres, s3, temporal  # noqa: F401
