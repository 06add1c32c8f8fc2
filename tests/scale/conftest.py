import os

import pytest

from tests.scale.stores import Bucket, S3Server


@pytest.fixture(scope="package")
def s3_server():
    """No client may read the developer's own credentials, or ask a cloud's metadata address for some."""
    import boto3

    server = S3Server()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_MAX_ATTEMPTS": "1",
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        server.client = boto3.client("s3")
        yield server
    server.stop()


@pytest.fixture
def s3(s3_server):
    s3_server.requests.clear()
    yield s3_server
    s3_server.release_all()


@pytest.fixture
def bucket(s3):
    return Bucket(s3.client)
