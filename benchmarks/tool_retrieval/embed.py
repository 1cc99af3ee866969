"""Search by meaning: the cosine of all-MiniLM-L6-v2's embeddings, with ONNX Runtime on the CPU.

The model is by Nils Reimers and the Sentence Transformers project (Apache-2.0), in Xenova's export.
"""

import re

import bfcl
import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

_session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx", revision=REVISION))
_tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json", revision=REVISION))
_encode = _tokenizer.compile().encode


def _embedding(text: str) -> np.ndarray:
    """Average the vectors of the first 128 tokens, as the tokenizer's own settings cut the text."""
    ids = np.array([_encode(text, padding=None).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    mean = _session.run(None, inputs)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def _document(tool: dict[str, str]) -> str:
    """Join the fields that the preset `parameters` indexes, with the name split into words."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[._]", " ", tool["name"])
    return f"{name} {tool['description']} {tool['parameters']}"


_tools = bfcl.tools()
_vectors = np.array([_embedding(_document(tool)) for tool in _tools])


def search(item: dict[str, str]) -> list[str]:
    nearest = np.argsort(-(_vectors @ _embedding(item["text"])), kind="stable")[:5]
    return [_tools[index]["name"] for index in nearest]
