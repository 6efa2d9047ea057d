"""The feeds and exports that shops send. shop.py tells the readers of them."""
