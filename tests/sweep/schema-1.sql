-- As schema 1 was first written. Never change it: every later release must open it.
BEGIN TRANSACTION;
CREATE TABLE attempts (key TEXT, probe TEXT, attempt TEXT NOT NULL, PRIMARY KEY (key, probe));
INSERT INTO "attempts" VALUES('acme/widgets#7','{"candidate": 0, "version": "2.16.0", "repeat": 0, "mode": "as_written", "python": null}','{"python":"3.11","observation":{"exit_code":1,"signal":null,"limit":null,"stdout":"","stderr":"","uncaught":{"chain":[{"kind":"RuntimeError","message":"frobnicate(): expected a contiguous tensor for argument self","frames":[{"file":"/tmp/repro/repro.py","line":3,"name":"<module>"}]}],"traceback":"RuntimeError: frobnicate(): expected a contiguous tensor for argument self"},"caught":[],"prints":[],"graph_breaks":[],"imported_dynamo":false,"compiled_cpp":false,"seconds":0.0},"obstacle":null,"commit":null}');
CREATE TABLE posts (key TEXT PRIMARY KEY, digest TEXT NOT NULL, time REAL NOT NULL);
INSERT INTO "posts" VALUES('acme/widgets#7','05',1.79822062024915885931e+09);
CREATE TABLE reports (
    key TEXT PRIMARY KEY, listed INTEGER NOT NULL, updated REAL NOT NULL, record TEXT NOT NULL
);
INSERT INTO "reports" VALUES('acme/widgets#7',1,1.79822062024826574318e+09,'{"key":"acme/widgets#7","title":"view fails","url":"https://github.com/acme/widgets/issues/7","state":"open","created":"2024-08-01","given":"01","inputs":"02","body":"03","fingerprint":"04","finding":{"schema":1,"verdict":"reproduced","script":"import torch\nprint(torch.ones(5).view(2, 3))\n","repairs":[],"runs":[{"torch":"2.16.0","python":"3.11","device":"cpu","outcome":"same_failure","attempts":1,"failures":1,"reworded":false,"summary":"RuntimeError: shape ''[2, 3]'' is invalid for input of size 5","traceback":"Traceback (most recent call last):\n  File \"repro.py\", line 2, in <module>\nRuntimeError: shape ''[2, 3]'' is invalid for input of size 5\n","stdout":"","stderr":"","obstacle":null,"commit":null}],"introduced":null,"gone":null,"workarounds":[],"layer":null,"cuda_only":null,"local_runs":[],"files":{},"env":{},"processes":null,"packages":[],"script_url":null,"moved_to_cpu":false,"alternatives":[],"reported":"RuntimeError: shape ''[2, 3]'' is invalid for input of size 5","reported_torch":null,"symptom":"exception","obstacle":null,"latest_tried":true,"untested":[],"notes":[],"minimized":null,"sandbox":"docker","source":"acme/widgets#7","options":{"versions":[],"good":null,"bad":null,"bisect":true,"device":null,"allow_gpu":true,"python":null,"error":null,"code":null,"minimize":false}},"finished":true,"error":null,"home":["2.16.0"],"checked":["2.16.0"],"watched":true,"news":false}');
CREATE TABLE shard (number INTEGER NOT NULL, count INTEGER NOT NULL);
INSERT INTO "shard" VALUES(1,1);
COMMIT;
PRAGMA user_version = 1;
