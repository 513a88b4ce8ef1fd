# What torch-repro read in a report. Correct it, and then: torch-repro run THIS_FILE
schema: 1
# A few words that name it.
title: ones does not raise for a negative size
# The day of the report. It decides the first build where `torch` is null.
created: '2023-06-15'
# The reporter's environment. Null means that it is not known.
versions:
  # The build that shows the failure, such as 2.4.1 or nightly.
  torch: 2.4.1
  # Such as 3.12.
  python: null
  # linux, macos or windows.
  os: null
  # What the report is about: cuda, mps, xpu or rocm. Null is the CPU.
  device: null
  # The CUDA version of the reporter's build, such as 12.1.
  cuda: null
  # Versions of other distributions, by name.
  packages: {}
  # A version of torch on which it is said to have worked.
  worked_on: null
  # Versions of libraries with which it is said to have worked, by name.
  worked_with: {}
  # Libraries that the report names. The latest release of the first is run too.
  blamed: []
# Each bug has one claim, and the scripts that may show it.
bugs:
- # What the reporter says goes wrong. The runs look for this.
  claim:
    # Exceptions, each with its `kind` (the class, or null) and its `message`.
    errors: []
    # SIGSEGV, SIGABRT, SIGFPE, SIGBUS or SIGILL.
    crash_signal: null
    # The script never ends.
    hangs: false
    # The failure comes and goes, so each build gets more attempts.
    intermittent: false
    # The texts of the warnings that the report is about.
    warnings: []
    # The report is about a graph break.
    graph_break: false
    # The reasons that Dynamo logged for it.
    graph_break_reasons: []
    # The lines of the script that the log blames.
    graph_break_lines: []
    # The script runs, but its result is wrong.
    wrong_result: false
    # What the script prints when the bug is there.
    outputs: []
    # What it should print.
    expected_outputs: []
    # A complaint without a traceback: lack of an error, recompilation, number of graphs, speed, memory use, growth of memory. Other words keep a clean exit from passing, and null lets it pass.
    unobservable: lack of an error
    # Errors that are wished for or raised on purpose. Ending in one is a pass.
    expected_errors: []
    # Move each to `outputs` or to `expected_outputs`, so that it can decide.
    unlabelled_outputs: []
    # Move each to `errors` or to `expected_errors`, so that it can decide.
    unlabelled_errors: []
    # Only the error's wording is the complaint.
    about_message: false
    # A few words that name it.
    title: ''
    # The failed guards that Dynamo logged when it recompiled.
    recompile_reasons: []
    # An older version is said to be faster, or to need less memory.
    regression: false
    # The report asks for a clear error, so one in the failure's place is a pass.
    wants_error: true
    # No value is called wrong, so one in a comment counts only if builds differ.
    may_illustrate: false
    # -0.0 counts as another value than 0.0.
    about_signed_zero: false
    # Other quoted text. One counts only where the reporter's build does what it says.
    passages: []
    # What a result should be, in the report's words.
    wishes: []
  # The likeliest first. Missing imports are added again when the case is run.
  scripts:
  - code: |
      import torch
      torch.ones(-1)  # should raise an error
    # Modules that the script imports, by relative path.
    files: {}
    # Environment variables.
    env: {}
    # For torchrun --nproc-per-node. Null runs plain Python.
    processes: null
    # The script is known to raise, even if no error is quoted.
    said_to_fail: false
    # False if code is missing from it, so that its passing proves nothing.
    complete: true
    # It is not all that the reporter ran, so its passing alone rules nothing out.
    differs: false
    # What else the failure may need. With null, a pass can clear the report.
    unmet_condition: null
    # The lines at which an error that is not quoted counts. Null finds them anew.
    accused: null
    # Packages that it does not import, but that change what torch does.
    optional_packages: []
    # What was changed to get this script. The comment lists these.
    repairs: []
    # The reply or gist that it came from.
    url: null
