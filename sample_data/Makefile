# A pipeline to copy. Predictions are written only by a model that passes the gate.
TRAIN = penguins.csv
TEST = penguins_new.csv
NEW = penguins_new.csv
TARGET = species
GATE = accuracy=0.95

scored.csv: tuned.model passed $(NEW)
	svmcli predict tuned.model $(NEW) --probabilities -o $@

passed: tuned.model $(TEST)
	svmcli evaluate tuned.model $(TEST) --require $(GATE)
	touch $@

tuned.model: $(TRAIN)
	svmcli train $(TRAIN) --target $(TARGET) -o $@
