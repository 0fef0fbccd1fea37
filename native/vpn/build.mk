PROGRAMS += $(BUILD)/pqshake-vpn-client $(BUILD)/pqshake-vpn-origin

$(BUILD)/pqshake-vpn-client: vpn/client.c vpn/tunnel.c $(PROGRAM)
	$(COMPILE)

$(BUILD)/pqshake-vpn-origin: vpn/origin.c vpn/tunnel.c common/forget.c $(TRIAL)
	$(COMPILE)
