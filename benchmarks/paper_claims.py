"""Measure each of the paper's claims, and write doc/paper.md with its plots."""

import time

from claims import construction, hierarchies, rediscovery
from claims.page import DOC_DIRECTORY, write_page
from common import create_suite_parser, load_suite, print_table


def main() -> None:
    suite_directory = create_suite_parser(__doc__).parse_args().suite
    suite = load_suite(suite_directory)
    sections = [
        hierarchies.evaluate_single_step(),
        hierarchies.evaluate_monk_1(suite),
        hierarchies.evaluate_monk_2(suite),
        rediscovery.evaluate_structure_stability(suite_directory),
        rediscovery.evaluate_learning_curves(suite_directory),
        rediscovery.evaluate_expert_models(suite_directory),
        construction.evaluate_feature_construction(suite, suite_directory),
    ]
    write_page(sections)
    print_table(
        ["claim", "here"], [(claim.statement, claim.verdict) for section in sections for claim in section.claims]
    )
    print(f"Wrote {DOC_DIRECTORY / 'paper.md'} in {time.process_time():.0f} s of CPU time.")


if __name__ == "__main__":
    main()
