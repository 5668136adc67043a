from routenet_core.ui.boot import boot

boot("Failures")
