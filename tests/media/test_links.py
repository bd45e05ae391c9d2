"""Signed links, fetched from the real service."""

from agentpark import VideoChangePerson, VideoGeneration
from agentpark.providers.media.links import link_to
from tests.media.vendors import IMAGE, VIDEO
from tests.sidecar.server import serving


def test_a_link_serves_its_one_file_for_a_while(ark, wan, media, park):
    with serving(park) as served:
        get = served.stranger.get
        VideoChangePerson("cat.png", "clip.mp4", public_base_url=f"{served.url}/")
        assert (wan.paid[0]["image"], wan.paid[0]["video"], wan.host.uploads) == (IMAGE, VIDEO, {})

        ark.install(park, public_base_url=served.url)
        VideoGeneration("a walk", media / "clip.mp4")
        link = ark.paid[0]["content"][1]["video_url"]["url"]
        assert get(link, headers={"range": "bytes=4-7", "host": "tunnel.example"}).content == b"ftyp"
        assert get(link.replace("file.mp4", "cat.png")).content == VIDEO

        expired = link_to(park, served.url, media / "cat.png", "png", -1)
        mistyped = link[:-30] + link[-30:].swapcase()
        assert [get(url).status_code for url in (expired, mistyped, "/media/猫/a.png")] == [404] * 3
        (media / "clip.mp4").write_text("something else")
        assert get(link).status_code == 404
