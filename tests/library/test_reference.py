"""Against outputs of the authors' code; see tests/fixtures/README.md."""

import gzip
import json
import math
from pathlib import Path

import pytest
import torch

import d3pm
from d3pm import schedules
from tests.cases import close

CASES = json.loads(gzip.decompress((Path(__file__).parents[1] / "fixtures/authors.json.gz").read_bytes()))


def cases(*groups):
    return pytest.mark.parametrize("name", [name for name in CASES if name.split("/")[0] in groups])


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def betas(spec):
    steps = spec["T"]
    if spec["name"] == "linear_open":
        return schedules.linear(steps + 1, spec["start"], spec["stop"])[:-1]
    if spec["name"] == "linear":
        return schedules.linear(steps, spec["start"], spec["stop"])
    return {"cosine": schedules.cosine, "jsd": schedules.inverse}[spec["name"]](steps)


def image_chain(case):
    size, b, band = case["K"], betas(case["schedule"]), case["band"]
    if case["kind"] == "absorbing":
        return d3pm.Absorbing(size, b, state=case["absorbing_state"])
    if case["kind"] == "gaussian":
        return d3pm.Gaussian(size, b, band=band)
    return d3pm.Band(size, b, band=band) if band else d3pm.Uniform(size, b)


def text_chain(name):
    case, kind = CASES[name], name.split("/")[1]
    size = case["K"]
    if kind == "knn_mi":
        return d3pm.Neighbours(case["embeddings"], k=case["knn"], exponents=case["cumulative_exponent"])
    b = betas(case["schedule"])
    if kind == "band":
        window = ((torch.arange(size)[:, None] - torch.arange(size)).abs() <= case["width"] // 2).double()
        return d3pm.LowRank(window / window.sum(1, keepdim=True), b)
    if kind == "mask_uniform":
        among_tokens = torch.block_diag(torch.ones(size - 1, size - 1).double() / (size - 1), torch.ones(1, 1))
        return d3pm.Composition([d3pm.LowRank(among_tokens, b), d3pm.Absorbing(size, case["mask_betas"])])
    return {"mask": d3pm.Absorbing, "uniform": d3pm.Uniform}[kind](size, b)


@cases("betas", "text_betas")
def test_betas(name):
    case = CASES[name]
    close(betas(case["schedule"])[torch.tensor(case["t"]) - 1], case["beta"], 5e-6 if "text" in name else 1e-9)


@cases("matrices")
def test_image_matrices_and_prior_term(name):
    case, prior = CASES[name], CASES[name.replace("matrices", "prior")]
    p = image_chain(case)
    for t, step, product in zip(case["t"], case["Q"], case["Qbar"], strict=True):
        close(p.matrix(t - 1, t)[case["rows"]], step)
        close(p.matrix(0, t)[case["rows"]], product)
        close(p.matrix(0, t).sum(1), [1.0] * case["K"], 1e-12)
    close(p.prior_kl(torch.tensor(prior["x0"])) / math.log(2), prior["bits_no_eps"])


@cases("reverse")
def test_image_reverse(name):
    case = CASES[name]
    p, later = image_chain(case), torch.tensor(case["t"]) > 1  # their last step is not the joint form
    t, x0, xt = (torch.tensor(case[key])[later] for key in ("t", "x0", "x_t"))
    logits, expected = doubles(case["logits"])[later], lambda key: doubles(case[key])[later]
    close(p.posterior(x0, xt, t - 1, t), expected("posterior_no_eps"))
    close(p.reverse(logits, xt, t - 1, t), expected("reverse_no_eps"))
    close(p.kl(logits, x0, xt, t - 1, t).mean(1) / math.log(2), expected("vb_bits_no_eps"))
    close(d3pm.losses.cross_entropy(logits, x0).mean(1) / math.log(2), expected("ce_bits"))
    if "mixture_no_eps" in case:
        close(d3pm.Diffusion(lambda *_: logits, p, "mixture").reverse(xt, t - 1, t), expected("mixture_no_eps"))


@cases("text_matrices")
def test_text_matrices(name):
    case, p = CASES[name], text_chain(name)
    t = torch.tensor(case["t"])
    close(p.matrix(t - 1, t), case["Q"], 5e-6)
    close(p.matrix(0, t)[:-1], case["Qbar"][:-1], 5e-6)  # they overwrite the uniform chain's last product
    if "mask_uniform" not in name:  # their prior for it is the law at T, not the stationary one
        close(p.prior, case.get("true_stationary", case["prior"]), 5e-6)


@cases("text_reverse")
def test_text_reverse_with_jumps_and_the_last_step(name):
    case, p = CASES[name], text_chain(name)
    t, x0, xt, logits = *(torch.tensor(case[key]) for key in ("t", "x0", "x_t")), doubles(case["logits"])
    s = t - torch.tensor(case["step_size"])
    assert (s == 0).any()
    close(p.posterior(x0, xt, s, t), case["posterior"], 5e-6)
    close(p.reverse(logits, xt, s, t), case["reverse"], 5e-6)
    close(p.kl(logits, x0, xt, s, t).sum(1), case["vb_nats_sum"], 2e-5)


@cases("mi_schedule")
def test_mutual_information_schedule(name):
    case = CASES[name]
    exponents = schedules.mutual_information_exponents(case["T"], case["marginal"], case["rate_matrix"])
    close(exponents[:-1], case["cumulative_exponent"], 1e-4)
    p = d3pm.RateMatrix(case["rate_matrix"], exponents=case["probe_exponents"])
    bits = p.information(torch.arange(p.num_steps + 1), case["marginal"])
    close(1 - bits[1:] / bits[0], case["probe_removed"], 1e-7)


@cases("logistic")
def test_truncated_logistic(name):
    case = CASES[name]
    xt = torch.arange(len(case["loc"]))
    offset = doubles(case["loc"]).atanh() - (2 * xt.double() / (case["K"] - 1) - 1)
    logits = d3pm.networks.truncated_logistic(torch.stack([offset, doubles(case["log_scale"])], 1), xt, case["K"])
    close(logits.softmax(-1), case["probs_no_eps"], 1e-8)


def test_autoregressive():
    case = CASES["text_autoregressive/K8_T10"]
    p, x0, logits = d3pm.Autoregressive(8, 10), torch.tensor([case["x0"]]), doubles([case["logits"]])
    assert [p.corrupt(x0, t)[0].tolist() for t in range(1, 11)] == case["x_t_all"]
    for t, posterior, reverse in zip(case["t"], case["posterior"], case["reverse"], strict=True):
        xt = p.corrupt(x0, t)
        close(p.posterior(x0, xt, t - 1, t)[0], posterior, 5e-6)
        close(p.reverse(logits, xt, t - 1, t)[0], reverse, 5e-6)
