"""Servers that speak the OpenAI protocol: llama-server, LM Studio, vLLM, mlx_lm.server and others."""
