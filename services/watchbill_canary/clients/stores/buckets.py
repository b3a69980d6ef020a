"""Lists the objects under an s3:// path."""

from collections.abc import AsyncIterator
from typing import Any

from watchbill_canary.clients.listings import MAX_FILES, File, Listing
from watchbill_canary.clients.stores import aws
from watchbill_canary.clients.stores.trees import Glob, Unlistable
from watchbill_canary.probe import Context, Invalid


async def listing(path: str, account: aws.Bucket, context: Context, *, recursive: bool) -> Listing:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    if not bucket:
        raise Invalid("the path must have the form s3://BUCKET/PATH")
    glob = Glob.of(key.lstrip("/"), recursive=recursive)
    limit = int(context.policy.properties.get("s3.list.max-objects", MAX_FILES))
    folder = f"{glob.root}/" if glob.root else ""
    # The server can leave out what cannot match: other beginnings, and deeper keys.
    prefix = folder + glob.patterns[0].split("*")[0].split("?")[0].split("[")[0]
    delimiter = "/" if len(glob.patterns) == 1 and glob.patterns[0] != "**" else ""
    files, count = [], 0
    async with aws.connect("s3", account, context) as api:
        api.path_style = account.use_path_style
        async for item in _objects(api, Bucket=bucket, Prefix=prefix, Delimiter=delimiter):
            if (count := count + 1) > limit:
                raise Unlistable(f"{path} has more than the limit of {limit:,} objects")
            names = item["Key"].removeprefix(folder).split("/")
            if names[-1] and glob.matches(names):  # a key that ends in / only marks a folder
                files.append(_file(item))
        if glob.literal and glob.root and not count:
            page = await api.call("ListObjectsV2", Bucket=bucket, Prefix=glob.root, MaxKeys=1)
            files = [_file(item) for item in page.get("Contents", ()) if item["Key"] == glob.root]
    return Listing(files)


async def _objects(api: aws.Api, **parameters: str) -> AsyncIterator[dict[str, Any]]:
    while True:
        page = await api.call("ListObjectsV2", **parameters)
        for item in page.get("Contents", ()):
            yield item
        if not page.get("IsTruncated"):
            return
        if not page.get("NextContinuationToken"):
            raise Unlistable("the listing is cut short, and the server offers no next page")
        parameters["ContinuationToken"] = page["NextContinuationToken"]


def _file(item: dict[str, Any]) -> File:
    name = item["Key"].rpartition("/")[2]
    return File(name, item["Size"], "-rw-r--r--", item["LastModified"].timestamp())
