FIELDS := common/fields.c
TRIAL := common/trial.c $(FIELDS)

TESTS += $(BUILD)/test-fields
$(BUILD)/test-fields: common/test_fields.c $(FIELDS)
	$(COMPILE_TEST)
