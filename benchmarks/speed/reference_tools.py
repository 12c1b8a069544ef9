"""Established tools that pifa is compared with. Each function imports only what a standalone script would."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor


def analyze_with_gee(path):
    """Run the equivalent of `pifa analyze` with jiwer, pandas and a statsmodels GEE."""
    import jiwer
    import numpy as np
    import pandas as pd
    import statsmodels.api as sm

    table = pd.read_csv(path, keep_default_na=False)
    ref, hyp = (table[side].str.lower().str.replace(r"[^\w\s']", " ", regex=True).tolist() for side in ("ref", "hyp"))
    alignment = jiwer.process_words(ref, hyp)
    table["length"] = list(map(len, alignment.references))
    table["errors"] = [
        sum(
            max(chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx)
            for chunk in chunks
            if chunk.type != "equal"
        )
        for chunks in alignment.alignments
    ]
    options = {"family": sm.families.Poisson(), "cov_struct": sm.cov_struct.Exchangeable()}
    model = sm.GEE.from_formula(
        "errors ~ accent + gender + snr", "speaker", table, offset=np.log(table["length"]), **options
    )
    return model.fit().wald_test_terms(scalar=True)


def score_english_with_jiwer(tables):
    """Score each of `tables`. The references, which all five systems share, are normalised once."""
    import jiwer
    from whisper_normalizer.english import EnglishTextNormalizer

    normalize = EnglishTextNormalizer(compat="whisper")
    refs = [normalize(text) for text in tables[0]["ref_raw"]]
    return [jiwer.process_words(refs, [normalize(text or "") for text in table["hyp_raw"]]) for table in tables]


def transform_files(paths, create_transform, output_directory):
    """Transform `paths` with one thread per core, as pifa does. Transforms are stateful, so each thread creates one."""
    import soundfile

    thread_count = len(os.sched_getaffinity(0))

    def process_shard(shard_index):
        transform = create_transform()
        for index, path in list(enumerate(paths))[shard_index::thread_count]:
            samples, sampling_rate = soundfile.read(path, dtype="float32")
            soundfile.write(f"{output_directory}/{index}.wav", transform(samples, sampling_rate), sampling_rate)

    with ThreadPoolExecutor() as executor:
        list(executor.map(process_shard, range(thread_count)))


if __name__ == "__main__":
    print(analyze_with_gee(sys.argv[1]))
