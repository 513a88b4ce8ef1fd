# Whose models `--fetch-models` takes, unless the config's `models.publishers` says otherwise.
publishers: [albert, BAAI, cross-encoder, distilbert, EleutherAI, facebook, FacebookAI, google,
             google-bert, google-t5, hf-internal-testing, HuggingFaceTB, intfloat, microsoft, openai,
             openai-community, peft-internal-testing, Qwen, sentence-transformers, timm,
             trl-internal-testing]
