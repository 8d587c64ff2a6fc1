"""However a build comes by its result, that is the image which the recipe's commands make."""

import pytest
from support.image import Image
from support.random_recipes import RandomRecipe, describe, write_base
from support.shell import need_root

SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.extended) for seed in range(6, 506))]


@pytest.fixture(scope="session")
def base(common):
    return write_base(common / "random-base.oci")


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_gives_the_same_image(project, base, seed):
    need_root("run the commands in a plain chroot")
    project.base = f"oci:{base}"
    recipe = RandomRecipe(seed, project)
    recipe.write()
    project.digest("--cache-to", "oci:../shared")
    for _ in range(recipe.random.randint(1, 3)):
        recipe.edit()
    recipe.write()

    digests = {"incremental": project.digest()}
    digests["shared"] = project.digest("--cache-dir", "../runner", "--cache-from", "oci:../shared")
    if any(own["compiles"] for own in recipe.components.values()):
        project.fails("exit status 1", "--cache-dir", "../resumed", "--set", "END=false")
        digests["resumed"] = project.digest("--cache-dir", "../resumed")
        assert "resuming in the build tree" in project.stderr
    image = project.build("--cache-dir", "../clean")
    assert digests == dict.fromkeys(digests, image.digest)

    unpacked_base = Image(base)
    unpacked_base.unpack_into(project.top / "expected")
    recipe.run_in_order(unpacked_base.root)
    made, expected = set(describe(image.root)), set(describe(unpacked_base.root))
    assert made == expected, "\n".join([*sorted(made - expected), "not", *sorted(expected - made)])
