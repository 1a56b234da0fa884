/** The voice helper. Pi talks to one such process, which starts another for each sound device that it opens. */
import { serve } from "../../src/helper/serve.ts";
import type { DeviceEvents, DeviceHelper } from "../../src/voice/devices.ts";
import type { VoiceHelper, VoiceHelperEvents } from "../../src/voice/helper.ts";
import { createDeviceProcess } from "./device-process.ts";
import { createVoiceHelper } from "./helper.ts";

const handlers = {} as VoiceHelper & DeviceHelper;
const parent = serve<VoiceHelper & DeviceHelper, VoiceHelperEvents & DeviceEvents>(handlers);
// Both roles cost nothing until called: WebRTC, the server and the addons load on first use.
Object.assign(handlers, createVoiceHelper(parent), createDeviceProcess(parent));
