"""A gated start from a cached image, beside rootless podman with runc."""

from rootless import IMAGE, PODMAN, become_ordinary_user, end_podman, load_image
from support import QUICK, median_seconds, report, scratch

ROUTE = '[[route]]\nhost = "api.test"\nallow = ["GET /user"]\n'


def main() -> None:
    with scratch() as box:
        program = become_ordinary_user(box)
        config = box.root / "route.toml"
        config.write_text(ROUTE)
        try:
            load_image(box, program)
            jobs = [
                # With no network podman starts no slirp4netns, which is its quickest.
                lambda: box.run(*PODMAN, "run", "--rm", "--network=none", IMAGE, "true"),
                lambda: box.run(program, "run", "--image", IMAGE, "--", "true"),
                lambda: box.run(program, "run", "--config", config, "--image", IMAGE, "--", "true"),
            ]
            median_seconds(1, *jobs)
            peer, plain, routed = median_seconds(5 if QUICK else 100, *jobs)
        finally:
            end_podman(box)
        against = f"against {peer * 1000:.0f} ms"
        report(
            "`run --image`, times faster than `podman run`",
            peer / plain,
            f"{plain * 1000:.1f} ms {against}",
            at_least=3,
        )
        report(
            "the same with a route, its CA and its probes", peer / routed, f"{routed * 1000:.1f} ms {against}"
        )


if __name__ == "__main__":
    main()
