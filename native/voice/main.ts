/** The voice helper. One process is the hub that Pi talks to, and each use of a sound device is another. */
import { serve } from "../../src/helper/serve.ts";
import type { DeviceEvents, DeviceHelper } from "../../src/voice/devices.ts";
import type { Hub, HubEvents } from "../../src/voice/hub.ts";
import { createHub } from "./hub.ts";
import { createSound } from "./sound.ts";

const handlers = {} as Hub & DeviceHelper;
const parent = serve<Hub & DeviceHelper, HubEvents & DeviceEvents>(handlers);
// Both are light until called: WebRTC, the server and the addons load on first use.
Object.assign(handlers, createHub(parent), createSound(parent));
